version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    - SERVICE_SUFFIX # The service is luad.v1.Luad.
    - RPC_REQUEST_STANDARD_NAME # Eval, Run, Check and Submit take the same request.
    - RPC_RESPONSE_STANDARD_NAME # Get and Wait give the same Job.
    - RPC_REQUEST_RESPONSE_UNIQUE
