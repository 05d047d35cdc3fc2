# Installs a finished build, so that `make wheel` compiles nothing twice.
cmake_minimum_required(VERSION 3.20)
project(gpuvet_wheel NONE)
install(SCRIPT ${GPUVET_BUILD}/cmake_install.cmake)
