# Names all the missing libraries at once, with their packages. scripts/setup.sh has the list.

function(gpuvet_require_headers)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  file(STRINGS ${PROJECT_SOURCE_DIR}/scripts/setup.sh rows REGEX "^build +[^ ]+ +has_header ")
  # Without OpenCL's headers the build leaves that front out.
  list(FILTER rows EXCLUDE REGEX " CL/")
  foreach(row IN LISTS rows)
    string(REGEX MATCH "^build +([^ ]+) +has_header +([^ ]+)" row "${row}")
    execute_process(COMMAND ${CMAKE_C_COMPILER} ${flags} -E -include ${CMAKE_MATCH_2} -x c /dev/null
      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
      string(APPEND packages " ${CMAKE_MATCH_1}")
      string(APPEND headers " ${CMAKE_MATCH_2}")
    endif()
  endforeach()
  if(packages)
    message(FATAL_ERROR "gpuvet cannot be built without these headers and their libraries:\n"
      " ${headers}\nOn Debian or Ubuntu:\n  sudo apt-get install${packages}\n")
  endif()
endfunction()
gpuvet_require_headers()
