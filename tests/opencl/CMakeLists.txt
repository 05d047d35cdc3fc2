# The programs that the OpenCL tests run. opencl_cases.py lists what is in them.
find_package(OpenCL QUIET)
if(NOT OpenCL_FOUND OR NOT TARGET opencl_front)
  return()
endif()
add_compile_options(-g -O0)
embed_as_bytes(kernels.inc programs/kernels.cl)
embed_as_bytes(accesses.inc programs/accesses.cl)

list(APPEND parts accesses harness legal lifetimes ordering overruns transfers)
list(TRANSFORM parts REPLACE ".+" "programs/\\0.c")
add_library(opencl_case_code OBJECT EXCLUDE_FROM_ALL ${parts})
target_include_directories(opencl_case_code PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(opencl_case_code PUBLIC OpenCL::OpenCL pthread)

add_executable(opencl-cases EXCLUDE_FROM_ALL)
add_library(opencl-plugin MODULE EXCLUDE_FROM_ALL)
target_link_libraries(opencl-cases PRIVATE opencl_case_code)
target_link_libraries(opencl-plugin PRIVATE opencl_case_code)

add_executable(opencl-opener EXCLUDE_FROM_ALL programs/opener.c)
target_include_directories(opencl-opener SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(opencl-opener PRIVATE ${CMAKE_DL_LIBS})

add_custom_target(opencl_test_programs DEPENDS opencl-cases opencl-plugin opencl-opener)
add_dependencies(test_programs opencl_test_programs)
