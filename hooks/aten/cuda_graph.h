/* PyTorch's CUDAGraph instantiates what it captures and then destroys the graph, unless the job
 * asks it to keep that. Such a capture is private: the job cannot name or edit its nodes. */
#pragma once

#include <stdbool.h>

/* Says whether the capture that this thread is beginning is private. Ask once for each capture. */
bool aten_capture_is_private(void);
