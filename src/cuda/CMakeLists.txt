# The CUDA front. It needs the toolkit's headers, and finds the driver when the program runs.
if(NOT TARGET ptx)
  return()
endif()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(cuda_front STATIC ${sources})
target_include_directories(cuda_front SYSTEM PUBLIC ${CUDA_INCLUDE})
target_link_libraries(cuda_front PUBLIC tools image ptx)

# Compiles src/device/NAME.cu, with the remaining arguments as flags, into the array NAME_image
# of a library with that name.
function(device_image name)
  gpuvet_cuda_program(${name}_fatbin SOURCES ${PROJECT_SOURCE_DIR}/src/device/${name}.cu
    OUTPUT ${name}.fatbin
    FLAGS -fatbin ${ARGN} -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
  configure_file(image.c.in ${name}_image.c)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}_image.c
    PROPERTIES OBJECT_DEPENDS ${image})
  add_library(${name}_image STATIC ${CMAKE_CURRENT_BINARY_DIR}/${name}_image.c)
  add_dependencies(${name}_image ${name}_fatbin)
  target_link_libraries(cuda_front PUBLIC ${name}_image)
endfunction()

# From compute capability 9.0 on, the kernel must be one that can wait for the launch before it.
device_image(zones -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=sm_80
  -gencode=arch=compute_90,code=[sm_90,compute_90])
device_image(deep --compile-as-tools-patch -arch=all-major)
device_image(probe_deep --compile-as-tools-patch -arch=all-major)
device_image(digest -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=sm_80
  -gencode=arch=compute_90,code=sm_90)
device_image(scan -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_90,code=sm_90)
