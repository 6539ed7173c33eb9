description: Limits on the GPUs that a stack may rent from Pendra.
runtime: nodejs
