# What an installed tree has beside the programs: the files by which other builds find it, the
# manual and the licences. No file names the prefix, so the tree can be moved.

# pip hides the messages that say which fronts are left out.
if(SKBUILD AND NOT TARGET cuda_front AND NOT TARGET opencl_front)
  message(FATAL_ERROR "gpuvet would check nothing: it needs the CUDA toolkit's nvcc on PATH, or "
    "OpenCL's headers.\nOn Debian or Ubuntu, for OpenCL:\n"
    "  sudo apt-get install opencl-c-headers clang-15 llvm-15-dev\n")
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(gpuvet-config-version.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES gpuvet-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/gpuvet-config-version.cmake
  DESTINATION lib/cmake/gpuvet)
configure_file(gpuvet.pc.in gpuvet.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpuvet.pc DESTINATION lib/pkgconfig)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md
  DESTINATION share/doc/gpuvet)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/gpuvet)
install(FILES NOTICES DESTINATION share/doc/gpuvet RENAME copyright)

# Each library's own notice comes from the Debian package that its code does.
file(READ NOTICES notices)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS NOTICES)
string(REGEX MATCHALL "[a-z0-9]+-dev" packages "${notices}")
foreach(package IN LISTS packages)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION share/doc/gpuvet/libraries RENAME ${package})
  endif()
endforeach()

include(deb.cmake)
