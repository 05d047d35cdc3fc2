# Another project, which uses an installed gpuvet.
cmake_minimum_required(VERSION 3.20)
project(consumer C)
find_package(gpuvet ${WANTED} REQUIRED)

add_executable(counter counter.c)
target_link_libraries(counter PRIVATE gpuvet::steps)
add_custom_target(record ALL COMMAND gpuvet::gpuvet steps -- $<TARGET_FILE:counter> VERBATIM)
