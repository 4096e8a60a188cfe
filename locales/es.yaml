prompts: {}
