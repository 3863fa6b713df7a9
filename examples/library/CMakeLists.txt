cmake_minimum_required(VERSION 3.20)
project(library_example LANGUAGES CXX)

find_package(itc 0.1 REQUIRED)
add_executable(quantize_and_run main.cpp)
target_link_libraries(quantize_and_run PRIVATE itc::itc)
