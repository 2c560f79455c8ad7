/* Fuzzes the environment, with a variable on each line, and then the same bytes as a control
 * file. */
#include "dispatch/settings/control_text.h"
#include "dispatch/settings/settings.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum {
    MAX_VARIABLES = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    char *rest = text;
    char *environment[MAX_VARIABLES + 1] = {0};
    for (int i = 0; i < MAX_VARIABLES; i++)
        environment[i] = strsep(&rest, "\n");
    Settings read;
    settings_read(environment, &read);
    free(text);

    char error[256];
    TextBuffer buffer = TEXT_BUFFER(error);
    char *loaded = override_text_load(fuzz_file(data, size), &buffer);
    Override change = OVERRIDE_NONE;
    if (loaded && override_text_parse(text_of(loaded), &buffer, &change))
        override_print(&change, "; ", &buffer);
    TypedOverride typed;
    if (loaded)
        control_text_scan(text_of(loaded), "job-1", &typed);
    free(loaded);
    return 0;
}
