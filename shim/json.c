#include "shim/json.h"

#include "shim/text.h"

#include <stdlib.h>
#include <string.h>

json_object *json_set(json_object *object, const char *key, json_object *value) {
    if (object && json_object_object_add_ex(object, key, value, JSON_C_OBJECT_KEY_IS_CONSTANT) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

void json_set_text(json_object *object, const char *key, const char *text) {
    char *valid = text ? strdup(text) : NULL;
    if (valid)
        text_repair_utf8(valid);
    json_set(object, key, valid ? json_object_new_string(valid) : NULL);
    free(valid);
}

void json_set_int(json_object *object, const char *key, int64_t number) {
    json_set(object, key, json_object_new_int64(number));
}

void json_set_bool(json_object *object, const char *key, bool truth) {
    json_set(object, key, json_object_new_boolean(truth));
}

void json_set_real(json_object *object, const char *key, double number) {
    json_object *value = json_set(object, key, json_object_new_double(number));
    if (value)
        json_object_set_serializer(value, json_object_double_to_json_string, "%.6g", NULL);
}

json_object *json_append(json_object *array, json_object *value) {
    if (array && value && json_object_array_add(array, value) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

const char *json_get_text(const json_object *object, const char *key) {
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

static int64_t count_of(json_object *value) {
    int64_t count = json_object_is_type(value, json_type_string) ? 0 : json_object_get_int64(value);
    return count > 0 ? count : 0;
}

int64_t json_get_count(const json_object *object, const char *key) {
    return count_of(json_object_object_get(object, key));
}

size_t json_length(const json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

int64_t json_item_count(const json_object *array, size_t index) {
    return index < json_length(array) ? count_of(json_object_array_get_idx(array, index)) : 0;
}
