# What a command inherits. Not in Python, which changes some of it as it starts.
echo descriptors "$(ls /proc/self/fd | xargs)"
for descriptor in 0 1 2; do
  [ -t $descriptor ] && echo "$descriptor is a terminal"
done
echo "through /dev/stdout" >/dev/stdout
echo "through /dev/stderr" >/dev/stderr
echo umask "$(umask)"
echo stack "$(ulimit -Ss)" core "$(ulimit -Sc)"
echo nice "$(nice)"
grep -E '^Sig(Blk|Ign)' /proc/self/status
read -r _ _ _ _ group _ </proc/$$/stat
[ "$group" = $$ ] && echo "leads its process group"
yes | head -n 1
echo "a broken pipe gives ${PIPESTATUS[0]}"
printf 'argument <%s>\n' "$@"
touch "made-$SLURM_PROCID"
stat -c 'mode %a' "made-$SLURM_PROCID"
