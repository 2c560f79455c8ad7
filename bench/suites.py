"""The names of the training jobs. jobs.py has the nine stock models, and field_jobs.py the rest."""

NINE = ["gpt2", "bert", "t5", "llama", "llama_lora", "vit", "swin", "convnext", "mixer"]
FIELD = ["lora_small", "rollouts", "sft", "fsdp", "moe", "compiled_gpt", "dit", "unet", "cnn_ddp"]
FIELD += ["graph", "recommender", "mobile_cnn"]
SUITES = {"field": FIELD, "nine": NINE}

# The GPU is idle for most of these jobs' steps, so their speed is the host's.
HOST_BOUND = {"lora_small", "rollouts"}
