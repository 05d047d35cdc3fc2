# Describes the Debian package to CPack.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gpuvet project" CACHE STRING "The maintainer of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION
  "gpuvet rewrites kernels as they are loaded, and checks each access against
the buffer that its pointer came from. It also traces calls and memory
accesses, compares runs, and replays single launches.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# Only gpuvet-spir needs LLVM, and gpuvet works without that program.
if(TARGET gpuvet-spir)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-15, libllvm15")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS llvm-spirv-15)
endif()
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb_depends.cmake)
include(CPack)
