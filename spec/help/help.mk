# The editor stubs are checked with the language server that the linter uses.
export GENGINE_TEST_LANGUAGE_SERVER = $(LINT_TOOLS)/lua-language-server
