# The OpenCL front. It needs the headers alone: the program brings its own loader.
find_path(OPENCL_INCLUDE CL/cl_icd.h)
if(NOT OPENCL_INCLUDE)
  message(STATUS "No OpenCL headers (CL/cl_icd.h): building without OpenCL support")
  return()
endif()

# Writes the bytes of the remaining files to OUTPUT, in the form of an array initialiser.
function(embed_as_bytes output)
  set(content "")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND content "${bytes}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "${content}")
endfunction()

# The device code travels as source.
embed_as_bytes(zones.inc ${PROJECT_SOURCE_DIR}/src/tools/guard_device.h zones.cl)
embed_as_bytes(digest.inc ${PROJECT_SOURCE_DIR}/src/device/digest.h trace/digest.cl)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(opencl_front STATIC ${sources})
target_include_directories(opencl_front SYSTEM PRIVATE ${OPENCL_INCLUDE})
target_include_directories(opencl_front PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(opencl_front PUBLIC tools manifest)
if(TARGET ptx)
  target_link_libraries(opencl_front PUBLIC ptx)
  target_compile_definitions(opencl_front PRIVATE GPUVET_WITH_PTX=1)
endif()
