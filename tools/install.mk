PREFIX ?= /usr/local

.PHONY: install wheel
install: all $(BUILD)/shunt.1
	install -D $(BUILD)/shunt "$(DESTDIR)$(PREFIX)/bin/shunt"
	install -D -m 644 $(BUILD)/libshunt.so "$(DESTDIR)$(PREFIX)/lib/libshunt.so"
	install -D -m 644 $(BUILD)/shunt.1 "$(DESTDIR)$(PREFIX)/share/man/man1/shunt.1"

$(BUILD)/shunt.1: tools/man-page $(BUILD)/shunt docs/commands.md
	@tools/man-page $(BUILD)/shunt > $@

wheel:
	@echo "set-up: pip installs the build requirements of pyproject.toml into a temporary folder"
	MAKEFLAGS= ARCHS="$(ARCHS)" $(PYTHON) -m pip wheel --wheel-dir $(BUILD)/dist .
