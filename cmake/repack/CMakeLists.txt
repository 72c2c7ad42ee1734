# What `./x wheel` gives the wheel's builder in the place of the project. It compiles nothing, and
# installs from a build that is already there.
cmake_minimum_required(VERSION 3.25)
project(repack NONE)
install(SCRIPT ${CONV_BUILD}/cmake_install.cmake COMPONENT Wheel)
