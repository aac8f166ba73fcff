# Lets the fuzzer see the branches of our C++ parsers. CMake's own trial programs, which could not link with these
# counters, are not built as Release.
add_compile_options("$<$<CONFIG:Release>:-O0;-fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp>")
