#pragma once

#define SHUNT_VERSION "0.2.0"
