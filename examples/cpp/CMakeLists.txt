cmake_minimum_required(VERSION 3.20)
project(voxops_example LANGUAGES CXX)

find_package(voxops 0.1 REQUIRED)
add_executable(sample sample.cc)
target_link_libraries(sample PRIVATE voxops::voxops)
