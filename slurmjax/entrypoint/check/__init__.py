"""The check job, which runs as any program does. Only the jobs that run it carry it."""
