/* Each tool is this stub and an entry point in the library, so that LLVM is shipped only once. */
int CONV_TOOL_MAIN(int argc, char **argv);

int main(int argc, char **argv) { return CONV_TOOL_MAIN(argc, argv); }
