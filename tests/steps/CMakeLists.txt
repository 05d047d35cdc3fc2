add_executable(uneven EXCLUDE_FROM_ALL programs/uneven.c)
target_link_libraries(uneven PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(test_programs uneven)

# The tiny machine, for the host and OpenCL in one program, and for CUDA in another.
find_package(OpenCL QUIET)
if(OpenCL_FOUND AND TARGET opencl_front)
  embed_as_bytes(tiny.inc ${PROJECT_SOURCE_DIR}/include/gpuvet/steps.h programs/tiny.h)
  add_executable(tiny EXCLUDE_FROM_ALL programs/tiny.c)
  target_include_directories(tiny PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ../opencl/programs)
  target_link_libraries(tiny PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
  add_dependencies(test_programs tiny)
endif()
if(NVCC)
  include(${PROJECT_SOURCE_DIR}/examples/cuda_flags.cmake)
  gpuvet_cuda_program(tiny-cuda SOURCES programs/tiny.c
    FLAGS ${CUDA_FLAGS} -x cu -I${PROJECT_SOURCE_DIR}/include)
  add_dependencies(test_programs tiny-cuda)
endif()
