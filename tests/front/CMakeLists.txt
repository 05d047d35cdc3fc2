# A fake CUDA driver and its clients, so that the CUDA front is tested without a GPU.
if(NOT TARGET cuda_front)
  return()
endif()
add_custom_target(front_programs)
add_dependencies(test_programs front_programs)

function(front_target name)
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON SKIP_BUILD_RPATH ON)
  target_include_directories(${name} SYSTEM PRIVATE ${CUDA_INCLUDE})
  target_link_libraries(${name} PRIVATE base pthread)
  add_dependencies(front_programs ${name})
endfunction()

# Each is FOLDER/libcuda.so.1, and the tests name the folder in LD_LIBRARY_PATH.
function(fake_driver folder version)
  add_library(fake-${folder} SHARED fake/code.c fake/contexts.c fake/core.c fake/kernels.c
    fake/memory.c)
  target_compile_definitions(fake-${folder} PRIVATE FAKE_VERSION=${version})
  target_link_options(fake-${folder} PRIVATE "LINKER:-Bsymbolic")
  set_target_properties(fake-${folder} PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  front_target(fake-${folder})
endfunction()
fake_driver(driver 13000)
fake_driver(old-driver 12020)
add_library(fake-compiler SHARED fake/compiler.c)
set_target_properties(fake-compiler PROPERTIES OUTPUT_NAME nvidia-ptxjitcompiler SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
front_target(fake-compiler)

# A linked client keeps only the cases about code.
function(front_client name)
  add_executable(${name} client/client.c client/code.c)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  front_target(${name})
endfunction()
front_client(client)
target_sources(client PRIVATE client/contexts.c client/graphs.c client/guard.c client/memory.c
  client/traces.c)
front_client(client-linked CLIENT_LINKED)
front_client(client-linked-per-thread CLIENT_LINKED CUDA_API_PER_THREAD_DEFAULT_STREAM)
foreach(name IN ITEMS client-linked client-linked-per-thread)
  target_link_libraries(${name} PRIVATE fake-driver)
endforeach()

add_library(shim MODULE client/shim.c)
front_target(shim)

# The fake devices are of this architecture.
foreach(form IN ITEMS ptx cubin fatbin)
  gpuvet_cuda_program(front-${form} OUTPUT kernels.${form} SOURCES client/kernels.cu
    FLAGS -arch=sm_90 -${form})
  add_dependencies(front_programs front-${form})
endforeach()
gpuvet_cuda_program(front-recursive OUTPUT recursive.ptx SOURCES client/kernels.cu
  FLAGS -arch=sm_90 -ptx -DRECURSES)
gpuvet_cuda_program(front-runtime OUTPUT runtime SOURCES client/kernels.cu
  FLAGS -arch=sm_90 -cudart=static)
add_dependencies(front_programs front-recursive front-runtime)
