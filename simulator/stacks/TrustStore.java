import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Turns a PEM bundle into a trust store; keytool would take one run for each certificate. */
class TrustStore {
    public static void main(String[] paths) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        try (var bundle = new FileInputStream(paths[0]); var out = new FileOutputStream(paths[1])) {
            for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(bundle)) {
                store.setCertificateEntry("authority-" + store.size(), certificate);
            }
            store.store(out, new char[0]);
        }
    }
}
