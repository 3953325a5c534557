# The documentation has drifted: it gives the wrong timeout, and leaves out `retries`.
corpus_a: |
  def fetch(url, timeout=10, retries=2):
      for _ in range(retries + 1):
          try:
              return urlopen(url, timeout=timeout).read()
          except OSError as error:
              last = error
      raise FetchError(url) from last
corpus_b: |
  `fetch(url, timeout=30)` returns the body at `url` as bytes.
  It waits `timeout` seconds, and raises `FetchError` if the request fails.
