# Only the command edits lines, so the library does not link to libedit.
PACKAGES += libedit-dev
$(GENGINE): private LDFLAGS += -Wl,--push-state,--no-as-needed -ledit -Wl,--pop-state
