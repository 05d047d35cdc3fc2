# For find_package(gpuvet): gpuvet::steps is the header gpuvet/steps.h, and gpuvet::gpuvet the command.
if(TARGET gpuvet::steps)
  return()
endif()

# The real path, since /lib may be a link to /usr/lib.
get_filename_component(_gpuvet_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_gpuvet_prefix "${_gpuvet_prefix}/../../.." ABSOLUTE)

add_library(gpuvet::steps INTERFACE IMPORTED)
set_target_properties(gpuvet::steps PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_gpuvet_prefix}/include"
  INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
add_executable(gpuvet::gpuvet IMPORTED)
set_target_properties(gpuvet::gpuvet PROPERTIES IMPORTED_LOCATION "${_gpuvet_prefix}/bin/gpuvet")
unset(_gpuvet_prefix)
