# The programs and images that the GPU tests run. cuda_cases.py lists what is in them.
if(NOT NVCC)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/examples/cuda_flags.cmake)
set(toolkit ${CUDA_BIN}/../lib64 ${CUDA_BIN}/../lib)
find_library(CUDART_LIBRARY cudart HINTS ${toolkit} REQUIRED)
find_library(CUBLAS_LIBRARY cublas HINTS ${toolkit})
find_library(NVRTC_LIBRARY nvrtc HINTS ${toolkit})
get_filename_component(runtime_folder ${CUDART_LIBRARY} DIRECTORY)
add_custom_target(cuda_test_programs)
add_dependencies(test_programs cuda_test_programs)

# The tests of the PTX pass read these too, and need no GPU.
set(corpus "^((access|origins|stored|legal)(-debug)?|rounding|features|clusters|launches)$")

# Builds OUTPUT from programs/SOURCE, with the remaining arguments as flags.
function(cuda_test_file output source)
  gpuvet_cuda_program(cuda-${output} OUTPUT ${output} SOURCES programs/${source}
    FLAGS ${ARGN} -Xcompiler=-gz)
  if(GPUVET_GPU_TESTS OR output MATCHES ${corpus})
    add_dependencies(cuda_test_programs cuda-${output})
  endif()
endfunction()

set(arch ${GPUVET_CUDA_ARCH})
set(shared -cudart=shared -Xlinker=-rpath=${runtime_folder})
set(driver -L${runtime_folder}/stubs -lcuda)

foreach(name IN ITEMS access origins stored legal heap)
  cuda_test_file(${name} ${name}.cu ${CUDA_FLAGS} ${shared})
  cuda_test_file(${name}-debug ${name}.cu ${CUDA_COMMON_FLAGS} -G -arch=sm_${arch} ${shared}
    -Xptxas=-suppress-stack-size-warning)
endforeach()
foreach(name IN ITEMS bugs graphs rounding algorithms)
  cuda_test_file(${name} ${name}.cu ${CUDA_FLAGS} ${shared})
endforeach()
foreach(name IN ITEMS allocations lifetimes launches)
  cuda_test_file(${name} ${name}.cu ${CUDA_FLAGS} ${shared} ${driver})
endforeach()
if(arch MATCHES "^([89][0-9]|[0-9][0-9][0-9])")
  cuda_test_file(features features.cu ${CUDA_FLAGS} ${shared})
endif()
if(arch MATCHES "^(9[0-9]|[0-9][0-9][0-9])")
  cuda_test_file(clusters clusters.cu ${CUDA_FLAGS} ${shared} ${driver})
endif()
if(arch STREQUAL 90)
  cuda_test_file(warpgroup warpgroup.cu ${CUDA_COMMON_FLAGS} -lineinfo ${shared}
    -gencode=arch=compute_90a,code=[sm_90a,compute_90a])
endif()
if(CUBLAS_LIBRARY AND NVRTC_LIBRARY)
  cuda_test_file(libraries libraries.cu ${CUDA_FLAGS} ${shared} ${driver} -lcublas -lnvrtc)
endif()
cuda_test_file(machine_code machine_code.cu ${CUDA_COMMON_FLAGS} ${shared} ${driver}
  -gencode=arch=compute_${arch},code=sm_${arch})
if(EXISTS ${CUDA_INCLUDE}/nvtx3/nvToolsExtMem.h)
  cuda_test_file(regions regions.cu ${CUDA_FLAGS} ${shared} -ldl)
endif()
cuda_test_file(linked linked.cu ${CUDA_COMMON_FLAGS} -arch=sm_${arch} -rdc=true ${shared})

cuda_test_file(runtime runtime.cu ${CUDA_FLAGS} -cudart=static)
cuda_test_file(runtime-shared runtime.cu ${CUDA_FLAGS} ${shared})
cuda_test_file(runtime-per-thread runtime.cu ${CUDA_FLAGS} ${shared} -default-stream=per-thread)

cuda_test_file(driver driver.cpp ${CUDA_FLAGS} -cudart=none ${driver})
cuda_test_file(driver-dlsym driver.cpp ${CUDA_FLAGS} -cudart=none -DUSE_DLSYM -ldl)
cuda_test_file(driver-proc-address driver.cpp ${CUDA_FLAGS} -cudart=none -DUSE_PROC_ADDRESS -ldl)

cuda_test_file(zstd.fatbin module.cu ${CUDA_FLAGS} -fatbin --compress-mode=size)
cuda_test_file(lz4.fatbin module.cu ${CUDA_FLAGS} -fatbin --compress-mode=speed)
cuda_test_file(uncompressed.fatbin module.cu ${CUDA_FLAGS} -fatbin --compress-mode=none)
cuda_test_file(ptx_only.fatbin module.cu -lineinfo -arch=compute_${arch} -fatbin)
cuda_test_file(no_lines.fatbin module.cu -arch=sm_${arch} -fatbin)
cuda_test_file(module.ptx module.cu -lineinfo -arch=compute_${arch} -ptx)
# With -lineinfo, machine code would carry the text of its PTX.
cuda_test_file(module.cubin module.cu -arch=sm_${arch} -cubin)
cuda_test_file(older_ptx.fatbin module.cu -fatbin
  -gencode=arch=compute_${arch},code=sm_${arch} -gencode=arch=compute_75,code=compute_75)
