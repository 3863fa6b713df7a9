cmake_minimum_required(VERSION 3.20)
project(build_step_example LANGUAGES C)

set(MODEL ../../models/fashion_cnn.pt2 CACHE STRING "A classifier of 28x28 images")
set(SAMPLES ../../models/fashion_calib.npz CACHE STRING "Images to calibrate it on")
set(board ${CMAKE_CURRENT_SOURCE_DIR}/../firmware)
add_compile_options(-O2 -Wall -Wextra -Werror)

find_package(itc 0.1 REQUIRED)
itc_add_model(fashion MODEL ${MODEL} CALIB ${SAMPLES} TARGET cortex-m4 OPTIONS --narrow --ram 16k)
target_compile_definitions(fashion PUBLIC FASHION_SELF_TEST)

add_executable(firmware main.c ${board}/board.c)
target_include_directories(firmware PRIVATE ${board})
target_link_libraries(firmware PRIVATE fashion)
target_link_options(firmware PRIVATE -nostartfiles -T ${board}/board.ld)
