# Builds the C++ of one crate into a static library. `support/ods` runs this from build scripts, with:
#   FLOE_LIBRARY   the library's name
#   FLOE_SOURCES   its C++ files
#   FLOE_INCLUDES  where its headers and TableGen files are
#   FLOE_DIALECTS  the names of its dialects, and
#   FLOE_ODS       the TableGen file that declares each
cmake_minimum_required(VERSION 3.20)
project(Floe C CXX)

include(FindMlir.cmake)
include(Ods.cmake)

include_directories(${FLOE_INCLUDES} ${PROJECT_BINARY_DIR})
add_library(${FLOE_LIBRARY} STATIC ${FLOE_SOURCES})
foreach(dialect ods IN ZIP_LISTS FLOE_DIALECTS FLOE_ODS)
  floe_generate_dialect(${FLOE_LIBRARY} ${dialect} ${ods})
endforeach()
