#include "cli/command.h"
#include "cli/library.h"
#include "cli/output.h"
#include "shim/json.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static int path_main(int argc, char **argv) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    while (command_next_option(argc, argv, options) != -1)
        json = true;
    if (optind < argc)
        return command_usage_error("unexpected argument %s", argv[optind]);

    char *path = library_find();
    if (!path)
        return EXIT_FAILURE;
    if (json) {
        json_object *result = json_object_new_object();
        json_set_text(result, "path", path);
        output_json(result);
        json_object_put(result);
    } else {
        puts(path);
    }
    free(path);
    return EXIT_SUCCESS;
}

const Command command_path = {
    .name = "path",
    .summary = "print where libshunt.so is, for LD_PRELOAD",
    .help = "usage: shunt path [--json]\n\n"
            "Prints the path of libshunt.so, which lies beside this command or in ../lib.\n\n"
            "  LD_PRELOAD=$(shunt path) python train.py\n",
    .main = path_main,
};
