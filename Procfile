# Needs DATABASE_URL and REDIS_URL. `backbrief up` runs the same roles (src/backbrief/local/roles.py).
# honcho and foreman know no release phase, and stop everything when one line ends: under them, release waits.
release: backbrief migrate && if [ -n "$HONCHO_PROCESS_NAME$PS" ]; then exec sleep 2147483647; fi
beat: backbrief beat
worker-summaries: backbrief worker summaries
worker-judge: backbrief worker judge
worker-ingest: backbrief worker ingest,metrics
worker-control: backbrief worker control,facts
worker-live: backbrief worker live
web: backbrief web
flower: backbrief flower
