# The PTX parser, its analyses and its passes. The passes paste in routines that nvcc compiles.
if(NOT NVCC)
  return()
endif()
gpuvet_part(ptx manifest)

# Compiles src/device/SOURCE.cu, with the remaining arguments as flags, into the string NAME.
function(pasted_ptx name source)
  gpuvet_cuda_program(${name}_ptx SOURCES ${PROJECT_SOURCE_DIR}/src/device/${source}.cu
    OUTPUT ${name}.ptx FLAGS -ptx -rdc=true -arch=compute_75 ${ARGN}
    -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include)
  add_custom_command(OUTPUT ${name}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.ptx -DNAME=${name} -DOUTPUT=${name}.c
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS ${name}_ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx embed.cmake VERBATIM)
  target_sources(ptx PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()
pasted_ptx(bounds_runtime check_cuda)
pasted_ptx(opencl_runtime check_opencl)
pasted_ptx(heap_runtime heap)
pasted_ptx(totals_runtime probe_ptx -DSENDS=0)
pasted_ptx(full_runtime probe_ptx -DSENDS=1)
pasted_ptx(flush_runtime flush)
pasted_ptx(global_pasted probe_quick -DSPACE=GV_GLOBAL)
pasted_ptx(shared_pasted probe_quick -DSPACE=GV_SHARED)
pasted_ptx(constant_pasted probe_quick -DSPACE=GV_CONSTANT)
pasted_ptx(start_pasted probe_start)
