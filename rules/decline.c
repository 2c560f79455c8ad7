#include "rules/decline.h"

#define NAME(id, name, sentence) name,
#define SENTENCE(id, name, sentence) sentence,

const char *const decline_names[DECLINE_COUNT] = {DECLINES(NAME)};
const char *const decline_sentences[DECLINE_COUNT] = {DECLINES(SENTENCE)};
