# cmake -S . -B build -D CMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(solvers C Fortran)
find_package(fatnode 0.1 REQUIRED COMPONENTS fortran)

add_executable(solver-c solver.c)
target_link_libraries(solver-c fatnode::fatnode)

add_executable(solver-static solver.c)
target_link_libraries(solver-static fatnode::static)

add_executable(solver-fortran solver.f90)
target_link_libraries(solver-fortran fatnode::fortran)
