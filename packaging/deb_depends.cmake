# Run by CPack on the staged tree: sets Depends to what the command and the agent link. CPack's own
# search would add what gpuvet-spir links.
find_program(shlibdeps dpkg-shlibdeps)
if(NOT shlibdeps)
  message(FATAL_ERROR "A Debian package needs dpkg-shlibdeps: sudo apt-get install dpkg-dev")
endif()

set(tree ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
execute_process(COMMAND ${shlibdeps} -O ${tree}/bin/gpuvet ${tree}/lib/gpuvet/libgpuvet-agent.so
  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY} OUTPUT_VARIABLE answer ERROR_VARIABLE complaint)
if(NOT answer MATCHES "shlibs:Depends=([^\n]+)")
  message(FATAL_ERROR "dpkg-shlibdeps failed:\n${complaint}")
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}")
