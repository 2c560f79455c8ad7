#pragma once

#define SHUNT_VERSION "0.1.0"
