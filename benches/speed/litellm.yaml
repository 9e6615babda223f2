general_settings: { master_key: KEY }
model_list:
  - model_name: claude-sonnet-4-6
    litellm_params: { model: anthropic/claude-sonnet-4-6, api_base: "http://UPSTREAM", api_key: KEY }
  - model_name: gpt-5
    litellm_params: { model: openai/gpt-5, api_base: "http://UPSTREAM/v1", api_key: KEY }
