# One entry for each machine that runs swarmscope.
# To be scraped from elsewhere, a node needs --web.listen-address=:21900 --web.page=local.
- labels:
    job: swarmscope
  targets:
    - 127.0.0.1:21900
