# The tests build the consumer against an installed gpuvet. This gives the linters its command.
add_library(consumer_code OBJECT EXCLUDE_FROM_ALL consumer/counter.c)
