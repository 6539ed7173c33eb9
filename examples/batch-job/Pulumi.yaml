name: batch-job
description: Rents a GPU for one job, and stops it however the job ends.
runtime: nodejs
