from tests.methods.small import quick_compilation as quick_compilation
