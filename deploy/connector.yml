# cdclake connect on Kubernetes, beside the functions. Set the image, the brokers and the topics.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cdclake-connect
  namespace: openfaas-fn
spec:
  replicas: 1
  selector:
    matchLabels: {app: cdclake-connect}
  template:
    metadata:
      labels: {app: cdclake-connect}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: connect
          image: localhost:5000/cdclake:latest
          args:
            - connect
            - --brokers=kafka.kafka:9092
            - --topics=postgres.public.*
            - --gateway=http://gateway.openfaas:8080
            - --listen=:8081
          env:
            - name: LAKE_WRITE_TOKEN
              valueFrom:
                secretKeyRef: {name: lake-write-token, key: lake-write-token}
            - name: LAKE_READ_TOKEN # for /metrics
              valueFrom:
                secretKeyRef: {name: lake-read-token, key: lake-read-token}
          livenessProbe:
            httpGet: {path: /healthz, port: 8081}
          resources:
            requests: {memory: 128Mi, cpu: 100m}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
