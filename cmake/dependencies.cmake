# Finds the libraries and tools that the build uses. Archives come first, so that the agent cannot
# clash with a program's own copies, and a build runs on machines that lack the libraries.

find_library(ZSTD_LIBRARY NAMES libzstd.a zstd REQUIRED)
find_library(LZ4_LIBRARY NAMES liblz4.a lz4 REQUIRED)

find_library(JANSSON_LIBRARY NAMES libjansson.a jansson REQUIRED)
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_library(IBERTY_LIBRARY NAMES libiberty.a iberty REQUIRED)

# elfutils, in link order. Its archives need the decompressors after them.
set(SYMBOLS_LIBRARIES)
foreach(name IN ITEMS dw elf z lzma bz2)
  string(TOUPPER ${name}_LIBRARY variable)
  find_library(${variable} NAMES lib${name}.a ${name} REQUIRED)
  list(APPEND SYMBOLS_LIBRARIES ${${variable}})
endforeach()
list(APPEND SYMBOLS_LIBRARIES ${ZSTD_LIBRARY} pthread ${CMAKE_DL_LIBS})

# Everything that needs the CUDA toolkit is built only `if(NVCC)`.
if(GPUVET_CUDA)
  find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
else()
  set(NVCC "")
endif()
if(NVCC)
  execute_process(COMMAND ${NVCC} --version OUTPUT_VARIABLE nvcc_version)
endif()
if(nvcc_version MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 LESS 12)
  message(STATUS "The CUDA toolkit is older than 12.0: building without CUDA support")
  set(NVCC "")
elseif(NVCC)
  file(REAL_PATH ${NVCC} CUDA_BIN)
  get_filename_component(CUDA_BIN ${CUDA_BIN} DIRECTORY)
  find_path(CUDA_INCLUDE cuda.h HINTS ${CUDA_BIN}/../include REQUIRED)
elseif(NOT GPUVET_CUDA)
  message(STATUS "GPUVET_CUDA is off: building without CUDA support")
else()
  message(STATUS "No CUDA toolkit (nvcc): building without CUDA support")
endif()
