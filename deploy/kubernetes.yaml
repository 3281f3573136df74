# Three nodes with TLS and a password. Build the Dockerfile, push the image to a
# registry of yours and name it below. Then:
#
#   latchkey certs certs latchkey,latchkey-0.latchkey-peers,latchkey-1.latchkey-peers,latchkey-2.latchkey-peers
#   openssl rand -hex 24 > password
#   kubectl create secret generic latchkey --from-file=password --from-file=certs/ca.crt \
#     --from-file=node.crt=certs/latchkey.crt --from-file=node.key=certs/latchkey.key
#   kubectl apply -f deploy/kubernetes.yaml
#
# Clients in the namespace connect to rediss://latchkey:6379.
apiVersion: v1
kind: Service
metadata:
  name: latchkey
spec:
  selector: {app: latchkey}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: v1
kind: Service
metadata:
  name: latchkey-peers
spec:
  clusterIP: None
  # Nodes must find each other in order to become ready.
  publishNotReadyAddresses: true
  selector: {app: latchkey}
  ports:
    - {name: peer, port: 16379}
    - {name: http, port: 26379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: latchkey
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: latchkey}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: latchkey
spec:
  serviceName: latchkey-peers
  replicas: 3
  # A cluster is founded only once all its founders are up.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: latchkey}
  template:
    metadata:
      labels: {app: latchkey}
    spec:
      # The variables that Kubernetes would add for the services start with LATCHKEY_ too.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: latchkey}
      containers:
        - name: latchkey
          image: latchkey:latest
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The keys may take a third of the limit, and writes then get OOM. The request is
          # the same, so that the host always has the memory that the node counts on.
          resources:
            requests: {memory: 3Gi}
            limits: {memory: 3Gi}
          env:
            - name: LATCHKEY_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          args:
            - --advertise=$(LATCHKEY_ID).latchkey-peers:6379
            - --peer-listen=0.0.0.0:16379
            - --peers=latchkey-0=latchkey-0.latchkey-peers:16379,latchkey-1=latchkey-1.latchkey-peers:16379,latchkey-2=latchkey-2.latchkey-peers:16379
            - --http-listen=0.0.0.0:26379
            - --password-file=/secrets/password
            - --tls-cert=/secrets/node.crt
            - --tls-key=/secrets/node.key
            - --tls-ca=/secrets/ca.crt
          ports:
            - {name: redis, containerPort: 6379}
            - {name: peer, containerPort: 16379}
            - {name: http, containerPort: 26379}
          # /healthz gives 503 until the node has loaded its snapshot, which this allows half an hour.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: latchkey}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
