/* Short forms of json-c's calls. Setters and getters take a NULL object, so that a failed
 * allocation or an absent field needs no check at each step. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

/* `key` must outlive the object, as a literal does. json_set takes over `value`, and returns it.
 * Text may be NULL, for null; bytes in it that are not UTF-8 become '?'. */
json_object *json_set(json_object *object, const char *key, json_object *value);
void json_set_text(json_object *object, const char *key, const char *text);
void json_set_int(json_object *object, const char *key, int64_t number);
void json_set_bool(json_object *object, const char *key, bool truth);
void json_set_real(json_object *object, const char *key, double number);

/* Takes over `value`, and returns it. */
json_object *json_append(json_object *array, json_object *value);

/* An absent field, or one of another type, reads as "", 0 or no items. Booleans count as 0 or 1. */
const char *json_get_text(const json_object *object, const char *key);
int64_t json_get_count(const json_object *object, const char *key);
int64_t json_item_count(const json_object *array, size_t index);
size_t json_length(const json_object *array);

#define JSON_FOR_EACH(item, array)                                                                 \
    for (size_t item##_index = 0; item##_index < json_length(array); item##_index++)               \
        for (json_object * (item) = json_object_array_get_idx(array, item##_index); (item);        \
             (item) = NULL)
