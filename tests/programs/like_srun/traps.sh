# Slurm signals only the task itself, so the program behind this wrapper needs no handler.
trap 'echo wrapper got USR1; touch "trapped-$SLURM_PROCID"' USR1
python -c "
import os, time
$1
print('send USR1', flush=True)
for _ in range(600):
    if not os.path.exists('trapped-$SLURM_PROCID'):
        time.sleep(0.05)
print('program lived')" &
wait $!
wait $!
