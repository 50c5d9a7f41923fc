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
# Signals 1 to 28. glibc's own, 32, is ignored or not by how the cluster was started.
sed -nE 's/^(Sig(Blk|Ign):\t).{9}/\1/p' /proc/self/status
read -r _ _ _ _ group _ </proc/$$/stat
[ "$group" = $$ ] && echo "leads its process group"
yes | head -n 1
echo "a broken pipe gives ${PIPESTATUS[0]}"
printf 'argument <%s>\n' "$@"
touch "made-$SLURM_PROCID"
stat -c 'mode %a' "made-$SLURM_PROCID"
