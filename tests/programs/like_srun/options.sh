# Each way to start Python, with a status that must come through.
show='import sys; print(__name__, sys.argv, sys.flags.no_site, sys.flags.optimize); sys.exit(3)'
cd "$(mktemp -d -p .)" || exit
echo "$show" >plain.py
printf 'not Python\n%s\n' "$show" >skip.py
mkdir app
cp plain.py app/__main__.py
python -c 'import py_compile, zipapp; py_compile.compile("plain.py", "compiled.pyc"); zipapp.create_archive("app")'
for words in '-x skip.py' {-S,-E,-I,-OO,-P,'-X dev -W error'}' plain.py' compiled.pyc app app.pyz '-m plain' -; do
  # shellcheck disable=SC2086
  echo "$words: $(python $words <plain.py) $?"
done
echo "-c: $(python -c "$show" a) $?"
echo "-i: $(echo 'print("prompt", sys.argv)' | python -i -c 'import sys; sys.exit(3)' 2>/dev/null) $?"
echo "-i: $(echo 'print("prompt", sys.argv)' | python -i plain.py 2>/dev/null | tail -n 1) $?"
rm -r "$PWD"
