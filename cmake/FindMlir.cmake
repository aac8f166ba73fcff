# Finds MLIR, and sets the options that code linked with it must share.
find_package(MLIR REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

set(CMAKE_CXX_STANDARD 17)
# The dialect plugin is linked from the same objects as the tools.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Debian's LLVM has no assertions, and its headers must be read the same way.
add_compile_definitions(NDEBUG)
add_compile_options(-ffunction-sections -fdata-sections)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
