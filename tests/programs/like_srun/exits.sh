# Each way for a Python to end. The wrapper carries on, so none of them fails the job.
try() {
  python -c "import atexit, os, sys, threading; $2" 2>errors
  echo "$1: $?"
  grep -v '^    ' errors >&2 # without the lines of source
  rm errors
}
try text 'sys.exit("some text")'
try large 'sys.exit(259)'
try raised 'raise SystemExit(4)'
try builtin 'exit(5)'
try at-once 'atexit.register(print, "never"); os._exit(6)'
try exception 'atexit.register(print, "second"); atexit.register(print, "first"); 1 / 0'
try in-hook 'atexit.register(os._exit, 7)'
try thread 'threading.Timer(0.2, print, ["thread ended"]).start(); sys.exit(8)'
try in-thread 'threading.Thread(target=sys.exit, args=[9]).start()'
try interrupt 'raise KeyboardInterrupt' 2>/dev/null
try exec 'os.execvp("sh", ["sh", "-c", "exit 10"])'
try closed 'os.close(1); os.close(2)'
