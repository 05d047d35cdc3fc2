# The gpuvet command, and the parts that only it uses.
gpuvet_part(symbols types ${SYMBOLS_LIBRARIES})
gpuvet_part(analysis record symbols m)

# The GPU engine opens the driver when it is needed.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/scan/*.c)
add_library(scan STATIC ${sources})
target_link_libraries(scan PUBLIC record ${SYMBOLS_LIBRARIES})
target_compile_definitions(scan PRIVATE GPUVET_WITH_CUDA=$<TARGET_EXISTS:cuda_front>)
if(TARGET cuda_front)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/scan/cuda/*.c)
  target_sources(scan PRIVATE ${sources})
  target_include_directories(scan SYSTEM PRIVATE ${CUDA_INCLUDE})
  target_link_libraries(scan PUBLIC scan_image)
endif()

gpuvet_part(report analysis scan ${JANSSON_LIBRARY} ${SQLITE_LIBRARY} m pthread ${CMAKE_DL_LIBS})
target_compile_definitions(analysis PUBLIC GPUVET_WITH_CUDA=$<TARGET_EXISTS:cuda_front>)

# The replay opens each API's library when it needs it.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/replay/*.c)
add_library(replay STATIC ${sources} ${PROJECT_SOURCE_DIR}/src/opencl/status.c)
target_link_libraries(replay PUBLIC record image m)
target_compile_definitions(replay PRIVATE GPUVET_WITH_CUDA=$<TARGET_EXISTS:cuda_front>)
if(TARGET cuda_front)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/replay/cuda/*.c)
  target_sources(replay PRIVATE ${sources})
  target_include_directories(replay SYSTEM PRIVATE ${CUDA_INCLUDE})
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gpuvet ${sources})
target_link_libraries(gpuvet PRIVATE report replay image $<TARGET_NAME_IF_EXISTS:ptx>)
target_compile_definitions(gpuvet PRIVATE GPUVET_WITH_PTX=$<TARGET_EXISTS:ptx>)
set_target_properties(gpuvet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(gpuvet agent)

# The C file has the assembler take in those that match the remaining arguments.
function(embeds source)
  file(GLOB embedded CONFIGURE_DEPENDS ${ARGN})
  set_source_files_properties(${source} PROPERTIES
    OBJECT_DEPENDS "${embedded}" COMPILE_OPTIONS "-Xassembler;-I${PROJECT_SOURCE_DIR}/src")
endfunction()
embeds(../report/page/page.c ../report/page/*.css ../report/page/*.js)
embeds(../report/sqlite/tables.c ../report/sqlite/*.sql)
embeds(completion.c *.bash)

# The command writes its own manual page and completion.
set(share ${PROJECT_BINARY_DIR}/share)
file(MAKE_DIRECTORY ${share})
add_custom_command(TARGET gpuvet POST_BUILD VERBATIM
  COMMAND gpuvet --manual > ${share}/gpuvet.1
  COMMAND gpuvet --completion > ${share}/gpuvet.bash)
install(FILES ${share}/gpuvet.1 DESTINATION share/man/man1)
install(FILES ${share}/gpuvet.bash DESTINATION share/bash-completion/completions RENAME gpuvet)

# The command looks for the agent here, relative to itself.
install(TARGETS gpuvet RUNTIME DESTINATION bin)
install(TARGETS agent LIBRARY DESTINATION lib/gpuvet)
install(FILES ${PROJECT_SOURCE_DIR}/include/gpuvet/steps.h DESTINATION include/gpuvet)

# It looks for Python's start-up hook beside the agent.
set(python ${PROJECT_SOURCE_DIR}/src/python)
file(GLOB_RECURSE hooks CONFIGURE_DEPENDS RELATIVE ${python} ${python}/*.py)
foreach(hook IN LISTS hooks)
  configure_file(${python}/${hook} ${PROJECT_BINARY_DIR}/lib/gpuvet/python/${hook} COPYONLY)
endforeach()
install(DIRECTORY ${python} DESTINATION lib/gpuvet
  FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
