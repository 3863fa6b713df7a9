cmake_minimum_required(VERSION 3.20)
project(firmware LANGUAGES C)

set(DETECTOR_DIR "" CACHE PATH "What itc-quant --target cortex-m4 --name detector wrote")
set(CLASSIFIER_DIR "" CACHE PATH "What itc-quant --target cortex-m4 --name classifier wrote")

add_executable(firmware main.c board.c ${DETECTOR_DIR}/detector.c ${CLASSIFIER_DIR}/classifier.c)
target_include_directories(firmware PRIVATE ${DETECTOR_DIR} ${CLASSIFIER_DIR})
target_compile_definitions(firmware PRIVATE DETECTOR_SELF_TEST CLASSIFIER_SELF_TEST)
target_compile_options(firmware PRIVATE -O2 -Wall -Wextra -Werror -ffunction-sections -fdata-sections)
target_link_options(firmware PRIVATE -nostartfiles -Wl,--gc-sections -T ${CMAKE_CURRENT_SOURCE_DIR}/board.ld)
