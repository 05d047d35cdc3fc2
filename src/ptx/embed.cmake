# Turns the functions of the PTX file INPUT into the C string NAME, in the file OUTPUT. They lose
# their linkage, so that ptxas drops them from a module that does not call them.
file(READ ${INPUT} text)
string(REGEX REPLACE "^.*\\.address_size 64\n" "" text "${text}")
string(REGEX REPLACE "[ \t]*//[^\n]*" "" text "${text}")
string(REGEX REPLACE "\n\n+" "\n" text "${text}")
string(REPLACE ".visible " "" text "${text}")
# Of these only the body is wanted: see src/device/pasted.cuh.
if(NAME MATCHES "_pasted$")
  string(REGEX REPLACE "^[^{]*\\.func[^{]*" "" text "${text}")
  string(REPLACE "\tret;" "\tbra $gvq_returned;" text "${text}")
  if(text MATCHES "call|\\.local")
    message(FATAL_ERROR "${INPUT} cannot be pasted into a function")
  endif()
endif()
string(REPLACE "\"" "\\\"" text "${text}")
string(REPLACE "\n" "\\n\"\n\"" text "${text}")
file(WRITE ${OUTPUT} "const char ${NAME}[] = \"${text}\";\n")
