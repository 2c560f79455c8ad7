#pragma once

typedef void ImportVisitor(void *context, const char *library, const char *name);

/* Visits each symbol that a loaded object takes from another, unless it has a version. The visitor
 * runs under the loader's lock, and must not call the loader. Nothing is visited again until
 * another object has been loaded. */
void imports_visit(ImportVisitor *visit, void *context);
