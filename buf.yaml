version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    - SERVICE_SUFFIX # The service is luad.v1.Luad.
    - RPC_REQUEST_STANDARD_NAME # Eval, Run and Check take the same request.
    - RPC_REQUEST_RESPONSE_UNIQUE
